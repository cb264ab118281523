"""Prices a run's model calls, and keeps its budget."""

from collections.abc import Callable, Mapping

from evalgate.core.usage import ModelCall, Role, Source, Usage
from evalgate.providers.dialects.tokens import Tokens
from evalgate.providers.prices import list_price
from evalgate.providers.providers import Provider
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.providers.settings import ProviderSettings
from evalgate.util.errors import EvalgateError, Skipped


class Spending:
    def __init__(
        self,
        settings: Mapping[str, ProviderSettings],
        provider: Callable[[str], Provider],
        budget: float | None,
    ) -> None:
        self._settings, self._provider, self._budget = settings, provider, budget
        self._spend = 0.0

    def list_price(
        self, provider: Provider, tokens: Tokens, *models: str, url: str | None = None
    ) -> float | None:
        if tokens == Tokens() and not any(models):
            return 0.0
        vendor = provider.type if provider.is_vendor else None
        names = filter(None, dict.fromkeys(models))
        prices = (list_price(name, tokens, vendor, url or provider.base_url) for name in names)
        return next((price for price in prices if price is not None), None)

    def price(self, provider_name: str, model: str, tokens: Tokens, url: str | None = None) -> float | None:
        if own := self._settings[provider_name].prices.get(model):
            return own.of(tokens)
        return self.list_price(self._provider(provider_name), tokens, model, url=url)

    def price_anywhere(self, model: str, tokens: Tokens) -> float | None:
        """Prices the usage that a target reports itself, whose model may name no provider."""
        provider, _, name = model.partition("/")
        if provider in self._settings and name:
            return self.price(provider, name, tokens)
        own = (each.prices[model].of(tokens) for each in self._settings.values() if model in each.prices)
        return price if (price := next(own, None)) is not None else list_price(model, tokens, None, None)

    def count(self, request: ModelRequest, reply: Reply, role: Role, source: Source, usage: Usage) -> None:
        tokens, cost, name = reply.tokens or Tokens(), reply.list_price, request.provider
        if not request.own_model:
            name = f"{request.provider}/{request.model}"
            if reply.tokens and (own := self._settings[request.provider].prices.get(request.model)):
                cost = own.of(tokens)
        counts = tokens.input, tokens.output
        call = ModelCall(role, name, source, *counts, cost, answered_by=reply.model, is_flex=reply.is_flex)
        usage.calls.append(call)
        if source != "live":
            return
        self._spend += call.paid or 0.0
        if cost is None and self._budget is not None:
            raise EvalgateError(
                f"`budget` cannot be kept: the price of a call to {name} is unknown. It may have "
                f"left out its tokens, or used a tier or a tool that `prices` must give."
            )

    def check_budget(self, request: ModelRequest, usage: Usage) -> None:
        if self._budget is None:
            return
        if self._spend >= self._budget:
            usage.met_the_budget = True
            raise Skipped("The budget is spent.")
        if self.price(request.provider, request.model, Tokens(), request.root) is None:
            raise EvalgateError(
                f"`budget` cannot be kept: the price of {request.model} is unknown. "
                "Give it in dollars per million tokens: providers: "
                f"{{{request.provider}: {{prices: {{{request.model}: {{input: 3, output: 15}}}}}}}}"
            )
