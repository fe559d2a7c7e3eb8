"""Python runs this at its start under a gateway, which puts it first on PYTHONPATH.

Two common clients ignore the variables that lead the others to the gateway. Each is
adjusted when the program imports it, and only in a default that the program may still set.

An address that the gateway set only for lack of the user's own gives way to any that the
program sets as it runs, so that no request goes to another host than it would have.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def _trust_the_gateway(stripe: "Any") -> None:
    stripe.ca_bundle_path = os.environ.get("REQUESTS_CA_BUNDLE", stripe.ca_bundle_path)


def _follow_the_proxy(aiohttp: "Any") -> None:
    aiohttp.ClientSession.__init__.__kwdefaults__["trust_env"] = True


_ADJUSTMENTS = {"stripe": _trust_the_gateway, "aiohttp": _follow_the_proxy}


class _Adjuster:
    """Finds a module as Python would have, and has it adjusted once it has loaded."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in _ADJUSTMENTS:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class Loader(SourceFileLoader):
            def exec_module(self, module: "Any") -> None:
                super().exec_module(module)
                try:
                    _ADJUSTMENTS[name](module)
                except (AttributeError, TypeError):
                    return  # it is some other module of that name

        spec = PathFinder.find_spec(name, path)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = Loader(name, spec.loader.path)
        return spec


def _let_default_addresses_yield() -> None:
    # Each group is a variable that the gateway set, and then its rivals.
    groups = [g.split(",") for g in os.environ.get("TRACEFORGE_DEFAULT_ADDRESSES", "").split()]
    if not groups:
        return
    usual: Any = type(os.environ)

    def contains(self: "Any", name: str) -> bool:
        """Make setdefault and load_dotenv find the variable unset, as it would have been."""
        return all(name != group[0] for group in groups) and bool(usual.__contains__(self, name))

    def set_item(self: "Any", name: str, value: str) -> None:
        for group in [group for group in groups if name in group]:
            groups.remove(group)
            self.pop(group[0], None)
        usual.__setitem__(self, name, value)

    methods = {"__contains__": contains, "__setitem__": set_item}
    os.environ.__class__ = type(usual.__name__, (usual,), methods)


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 (importing pathlib would slow every start)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, _Adjuster())
_let_default_addresses_yield()
_run_the_hidden_sitecustomize()
