"""Each vendor's messages, tool calls, images, streams and usage."""
