"""Does once, before the fork, what each run would spend most of its short life on."""

import gc

import anthropic
import openai

from evalgate.core.gate_settings import GateSettings, Limits, SliceLimits
from evalgate.core.stats import RoleUsage, RunStats
from evalgate.providers.prices import load_price_table
from evalgate.providers.settings import ProviderSettings
from evalgate.reporting import markdown
from evalgate.scorers import kinds as scorers
from evalgate.suite.schema import SuiteFile
from evalgate.targets import kinds as targets
from evalgate.util.patterns import compiled

for model in (
    SuiteFile,
    *scorers.KINDS.values(),
    *targets.KINDS.values(),
    Limits,
    GateSettings,
    SliceLimits,
    RunStats,
    RoleUsage,
    ProviderSettings,
):
    model.model_rebuild()
for sdk in (openai, anthropic):
    sdk.DefaultAioHttpClient()
compiled(".")
load_price_table()
for name in markdown._templates().list_templates(["j2"]):
    markdown._templates().get_template(name)
gc.freeze()
