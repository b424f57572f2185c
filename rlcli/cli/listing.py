"""The output of `rlcli list`."""

from rlcli.cli.running import Result
from rlcli.cli.terminal import console, printable, setting, table


def show_groups(options: list[Result]) -> None:
    out, rows = console(), table("option", "meaning")
    for option in options:
        if option["option"]:
            rows.add_row(_name(option), printable(option["meaning"]))
    out.print(rows)
    out.print()
    show_keys([option for option in options if not option["option"]])
    out.print("For an option's keys: rlcli list GROUP", style="dim")


def show_keys(options: list[Result]) -> None:
    out = console()
    for option in options:
        out.print(f"{_name(option)}: {printable(option['meaning'])}", style="bold")
        rows = table("key", "default", "meaning")
        for key in option["keys"]:
            default = setting(key["default"]) + (" *" if key["formula"] else "")
            rows.add_row(key["key"], default, printable(key["meaning"]))
        if option["keys"]:
            out.print(rows)
        out.print()
    out.print(
        "* follows the game or other keys. Games also tune the learners' defaults: "
        "rlcli config shows the values for any command.",
        style="dim",
    )


def _name(option: Result) -> str:
    name = f"{option['group']}={option['option']}" if option["option"] else option["group"]
    return printable(name) + (" (default)" if option["default"] else "")
