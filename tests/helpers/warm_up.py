"""Does once, before the fork, what each run would spend most of its short life on."""

import gc

import anthropic
import openai

from evalgate.config.schema import SuiteFile
from evalgate.llm.prices import load_price_table
from evalgate.llm.settings import ProviderSettings
from evalgate.model.gate_settings import GateSettings, Limits, SliceLimits
from evalgate.model.stats import Predecessor, RoleUsage, RunStats
from evalgate.render import markdown
from evalgate.support.patterns import compiled

for model in (
    SuiteFile,
    Limits,
    GateSettings,
    SliceLimits,
    RunStats,
    RoleUsage,
    Predecessor,
    ProviderSettings,
):
    model.model_rebuild()
for sdk in (openai, anthropic):
    sdk.DefaultAioHttpClient()
compiled(".")
load_price_table()
markdown._template()
gc.freeze()
