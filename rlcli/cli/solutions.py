"""The output of `rlcli solve`."""

from rlcli.cli.maze_view import show_arrows, show_values
from rlcli.cli.results import label_of, optimum_of, random_of
from rlcli.cli.running import Results
from rlcli.cli.terminal import console, counted, show_path, table


def show_solutions(results: Results) -> None:
    out = console()
    for result in results:
        if result["label"]:
            out.print(label_of(result), style="bold")
        rows = table("", "")
        rows.add_row("optimum", optimum_of(result, digits=6))
        rows.add_row("random policy", random_of(result, digits=6))
        out.print(rows)
        out.print(f"Undiscounted, within {counted(result['max_steps'], 'step')}.", style="dim")
        if result["values"]:
            out.print("\nBest moves:")
            moves = [action for row in result["policy"] for action in row]
            show_arrows(out, result["layout"], {i: move for i, move in enumerate(moves) if move})
            out.print(f"\nValues at γ {result['gamma']:g}:")
            show_values(out, result["layout"], result["values"])
        if result["dir"]:
            show_path(out, "Folder", result["dir"])
