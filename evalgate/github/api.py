"""GitHub's REST API for one repository, through PyGithub."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import requests
from github import Auth, Github, GithubException, GithubRetry, RateLimitExceededException
from github.PaginatedList import PaginatedList

from evalgate.github.job import Job, at
from evalgate.util import limits
from evalgate.util.phrases import clip
from evalgate.util.values import Json

PAGE_SIZE = 100
REQUEST_SECONDS = 30
DOWNLOAD_SECONDS = 600
DOWNLOAD_TRIES = 3


class ApiError(Exception):
    def __init__(self, message: str, status: int | None = None, *, is_outage: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.is_outage = is_outage or status == 429 or (status or 0) >= 500


def too_many(pages: int) -> ApiError:
    return ApiError(f"there are more than {pages * PAGE_SIZE:,} to look through")


def _refusal(status: int, data: Json, headers: Json, error: Exception | None = None) -> ApiError:
    said = clip(str(at(data, "message") or ""), 200)
    is_spent = status in (403, 429) and str((headers or {}).get("x-ratelimit-remaining")) == "0"
    if is_spent or isinstance(error, RateLimitExceededException):
        return ApiError(f"GitHub's API rate limit is used up ({said or status})", status, is_outage=True)
    return ApiError(f"GitHub answered {status} {said}".strip(), status)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except GithubException as error:
        raise _refusal(error.status, error.data, error.headers, error) from None
    except requests.exceptions.RetryError:
        raise ApiError("GitHub kept answering with a server error", is_outage=True) from None
    except (requests.RequestException, ValueError, AssertionError) as error:
        raise ApiError(f"GitHub gave no usable answer ({type(error).__name__})", is_outage=True) from None


class Api:
    def __init__(self, job: Job, token: str) -> None:
        # PyGithub's own policy repeats a POST, which would double a comment.
        retry = GithubRetry(total=3, backoff_factor=0.3, allowed_methods={"GET"}, max_rate_limit_wait=60)
        self._requester = Github(
            auth=Auth.Token(token) if token else None,
            base_url=job.api_url,
            retry=retry,
            per_page=PAGE_SIZE,
            timeout=REQUEST_SECONDS,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        self._root, self._api_url = f"/repos/{job.repository}", job.api_url

    def _request(self, method: str, path: str, query: Json = None, body: Json = None) -> Json:
        """Sends a request. A path is within the repository, unless it starts with a slash."""
        url = path if path.startswith("/") else f"{self._root}/{path}".rstrip("/")
        with _explained():
            return self._requester.requestJsonAndCheck(method, url, parameters=query, input=body)[1]

    def get(self, path: str, **query: Json) -> Json:
        return self._request("GET", path, query)

    def get_if_there(self, path: str, *, or_allowed: bool = False, **query: Json) -> Json:
        """`get`, or None if it is missing. A 403 may be a rate limit, and raises unless `or_allowed`."""
        try:
            return self.get(path, **query)
        except ApiError as error:
            if error.status in (404, 410, 422) or (or_allowed and error.status in (401, 403)):
                return None
            raise

    def send(self, method: str, path: str, body: Json) -> Json:
        return self._request(method, path, body=body)

    def pages(self, path: str, key: str = "", **query: Json) -> Iterator[tuple[list[Json], bool]]:
        """Yields each page's items, and whether another follows. A page is fetched when it is reached."""
        as_sent: Any = lambda _requester, _headers, item: item  # noqa: E731
        listed = PaginatedList(as_sent, self._requester, f"{self._root}/{path}", query, list_item=key)
        with _explained():
            for page in listed.pages():
                if not all(isinstance(item, dict) for item in page):
                    raise ApiError("GitHub's answer was not a list")
                yield page, listed.has_unfetched_pages

    def items(self, path: str, max_pages: int, **query: Json) -> Iterator[Json]:
        for number, (page, has_more) in enumerate(self.pages(path, **query), 1):
            yield from page
            if has_more and number == max_pages:
                raise too_many(max_pages)

    def download(self, path: str, file: Path) -> bool:
        """Saves an artifact's archive to the file. Returns False if it has expired."""
        for tries_left in reversed(range(DOWNLOAD_TRIES)):
            try:
                status, headers, _ = self._requester.requestJson("GET", f"{self._root}/{path}")
                if status in (404, 410):
                    return False
                if "location" not in headers:
                    raise _refusal(status, {"message": "to the download"}, headers)
                _save(urljoin(self._api_url, headers["location"]), file)
                break
            except RateLimitExceededException as error:
                raise _refusal(error.status, error.data, error.headers, error) from None
            except (requests.RequestException, GithubException) as error:
                if not tries_left:  # The error's text would show the signed address.
                    raise ApiError(f"the download failed ({type(error).__name__})", is_outage=True) from None
        return True


def _save(url: str, file: Path) -> None:
    """Downloads from a signed address. That is another host's, so the token is not sent."""
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    with requests.get(url, stream=True, timeout=REQUEST_SECONDS) as response, file.open("wb") as saved:
        response.raise_for_status()
        for chunk in response.iter_content(64 * 1024):
            saved.write(chunk)
            if saved.tell() > limits.ARTIFACT_BYTES:
                raise ApiError(f"the artifact is over the limit of {limits.megabytes(limits.ARTIFACT_BYTES)}")
            if time.monotonic() > deadline:
                raise ApiError(f"the download took more than {DOWNLOAD_SECONDS} s", is_outage=True)
