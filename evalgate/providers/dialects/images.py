"""Images in chat messages, in the shapes that the providers give them."""

import hashlib
from dataclasses import dataclass

from evalgate.util.values import Json, first_of

# A format's first bytes, in base64.
_SIGNATURES = {"iVBORw0KGg": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}
_MEDIA_TYPE_KEYS = ("media_type", "mediaType", "mime_type", "mimeType")


@dataclass(frozen=True)
class Image:
    url: str  # An address, or the image itself as a data: URL.

    @classmethod
    def of(cls, data: str, media_type: Json) -> "Image":
        if data.startswith(("data:", "http://", "https://")):
            return cls(data)
        sniffed = (f"image/{name}" for start, name in _SIGNATURES.items() if data.startswith(start))
        return cls(f"data:{next(sniffed, media_type) or 'image/png'};base64,{data}")

    @property
    def placeholder(self) -> str:
        if not self.url.startswith("data:"):
            return f"[image {self.url}]"
        data = self.url.partition(",")[2].encode(errors="replace")
        return f"[image sha256:{hashlib.sha256(data).hexdigest()[:16]}]"

    def as_url_part(self) -> Json:
        return {"type": "image_url", "image_url": {"url": self.url}}


def image_in(part: Json) -> Image | None:
    """The image in a part. None if it is no image, or only names a file that the provider keeps."""
    if not isinstance(part, dict):
        return None
    holder = first_of(part, "image_url", "source", "inline_data", "inlineData", "image") or part
    media_type = next(filter(None, (first_of(each, *_MEDIA_TYPE_KEYS) for each in (holder, part))), None)
    if bedrocks := first_of(holder, "source"):
        media_type, holder = f"image/{holder.get('format')}", bedrocks
    data = holder if isinstance(holder, str) else first_of(holder, "url", "data", "base64", "bytes")
    has_image_type = part.get("type") in ("image", "image_url", "input_image")
    is_image = has_image_type or str(media_type).startswith("image/")
    return Image.of(data, media_type) if is_image and isinstance(data, str) else None


def without_images(value: Json, found: list[Image] | None = None) -> Json:
    """A copy in which a text part stands for each image. The images are added to `found`."""
    if isinstance(value, list):
        return [without_images(item, found) for item in value]
    if not isinstance(value, dict):
        return value
    if image := image_in(value):
        if found is not None:
            found.append(image)
        return {"type": "text", "text": image.placeholder}
    return {key: without_images(item, found) for key, item in value.items()}


def images_in(value: Json) -> list[Image]:
    found: list[Image] = []
    without_images(value, found)
    return found
