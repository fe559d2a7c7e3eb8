"""Write table.json and table.LICENSE from the installed genai-prices.

Run it with `go generate ./internal/run/price`, after `make tools`. To refresh the
prices, first raise the version of genai-prices in .ci/requirements.txt, and
raise run.Version so that stores read their traces again.
"""

import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from importlib.metadata import distribution
from pathlib import Path

from genai_prices import types
from genai_prices.data import providers

# Our name for each rate, and the source's.
RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "requests": "requests_kcount",
    "web_searches": "web_searches_kcount",
    "file_searches": "storage_searches_kcount",
}

# The source's conditions that are a service tier to us.
TIERS = {"service_tier", "processing", "speed"}

Row = dict[str, object]


def names(match: types.MatchLogic) -> list[str]:
    """Turn a match rule into names, which may have a * at either end."""
    match match:
        case types.ClauseOr(or_=rules):
            return [name for rule in rules for name in names(rule)]
        case types.ClauseAnd(and_=rules):
            return names(rules[0])  # the rest excludes models that have names of their own
        case types.ClauseEquals(equals=name):
            return [name]
        case types.ClauseStartsWith(starts_with=name):
            return [f"{name}*"]
        case types.ClauseEndsWith(ends_with=name):
            return [f"*{name}"]
        case types.ClauseContains(contains=name):
            return [f"*{name}*"]
        case types.ClauseRegex(regex=regex):
            return regex_names(regex)


def regex_names(regex: str) -> list[str]:
    """Turn a regular expression into names, less what names.go takes off."""
    regex = re.sub(r"^\^(\(\w+/\)\?)?", "", regex)  # a provider
    regex = re.sub(r"(\(-\\d\{8\}\)\?|(-|\[-@\])\\d\{8\}|-\\d\{4\}(-\\d\{2\}){2})\$$", "$", regex)
    parts = re.fullmatch(r"((?:[\w/=-]|\\[.\[\]])+)(\$|\\d)", regex)
    if not parts:  # such a name is left unpriced, and the model keeps its others
        print(f"left out the names that match {regex}", file=sys.stderr)
        return []
    name = parts[1].replace("\\", "")
    return [name] if parts[2] == "$" else [f"{name}{digit}*" for digit in range(10)]


def rows(model: types.ModelInfo, prices: types.ModelPrice, when: Row) -> Iterator[Row]:
    """Give the rates for each size of call, the largest last."""
    listed = {
        ours: p for ours, theirs in RATES.items() if (p := getattr(prices, theirs)) is not None
    }
    if model.id.endswith(":free"):
        listed = {"input": 0, "output": 0} | listed
    tiered = [p for p in listed.values() if isinstance(p, types.TieredPrices)]
    for over in sorted({0} | {tier.start for p in tiered for tier in p.tiers}):
        rates: dict[str, float] = {}
        for name, p in listed.items():
            if isinstance(p, types.TieredPrices):
                p = [p.base, *(tier.price for tier in p.tiers if tier.start <= over)][-1]
            rates[name] = float(p)
        if "claude" in model.id and "cache_write" in rates:
            rates.setdefault("cache_write_1h", 2 * rates["input"])  # Anthropic's rule
        yield when | ({"over": over} if over else {}) | rates


def start(constraint: object) -> date:
    """Give the first day of a price."""
    return constraint.start_date if isinstance(constraint, types.StartDateConstraint) else date.min


def since(day: date) -> Row:
    """Give the condition for a price that starts on a day."""
    return {"from": f"{day}T00:00:00Z"} if day > date.min else {}


def tariffs(model: types.ModelInfo) -> Iterator[Row]:
    """Give a model's rows. Of those for one tier, the last that applies counts."""
    standard = model.prices
    if not isinstance(standard, list):
        standard = [types.ConditionalPrice(prices=standard)]
    for price in standard:
        when = since(start(price.constraint))
        if isinstance(hours := price.constraint, types.TimeOfDateConstraint):
            when["minutes"] = [60 * t.hour + t.minute for t in (hours.start_time, hours.end_time)]
        yield from rows(model, price.prices, when)

    changes = {start(price.constraint) for price in standard}
    starts: dict[tuple[str, str], set[date]] = {}
    for variant in model.price_variants or []:
        ((key, tier),) = variant.when.items()
        if key in TIERS and tier != "default":
            starts.setdefault((key, tier), set()).add(start(variant.constraint))
    for (key, tier), days in starts.items():
        first = min(days)
        for day in sorted(days | {day for day in changes if day > first}):
            prices = model.get_prices(datetime.combine(day, time(12), UTC), {key: tier})
            # The source dates a tier's first price from when it was looked up.
            # It is taken to be as old as the standard price of that day.
            begins = max(d for d in changes | {date.min} if d <= day) if day == first else day
            yield from rows(model, prices, {"tier": tier} | since(begins))


def models(provider: types.Provider) -> Iterator[str]:
    """Give a line for each model that is priced by the token."""
    taken: set[str] = set()
    for model in provider.models:
        own = [n for n in dict.fromkeys(n.lower() for n in names(model.match)) if n not in taken]
        taken.update(own)
        all_rows = list(tariffs(model))
        if own and all("input" in row for row in all_rows):
            line = json.dumps({"names": own, "tariffs": all_rows}, separators=(",", ":"))
            yield re.sub(r"\.0(?=[,}])", "", line)


def main() -> None:
    """Write the two files."""
    source, here = distribution("genai-prices"), Path(__file__).parent
    lists = [f'"{p.id}":[\n{lines}\n]' for p in providers if (lines := ",\n".join(models(p)))]
    head = f'"source":"genai-prices {source.version}"'
    (here / "table.json").write_text(f'{{{head},"providers":{{\n' + ",\n".join(lists) + "\n}}\n")
    (here / "table.LICENSE").write_text(source.read_text("licenses/LICENSE") or "")


if __name__ == "__main__":
    main()
