"""`rlcli export`: a saved policy as an ONNX file."""

import importlib.util
import io
import warnings
from pathlib import Path

import numpy as np
import torch

from rlcli.config.request import user_path
from rlcli.errors import InputError, describe
from rlcli.jobs.export_graph import Exported
from rlcli.jobs.load import saved_policy
from rlcli.runs.reader import open_run

OPSET = 17


def export(
    dir: str | Path,
    onnx: str | Path,
    trust: bool = False,
    *,
    seed: int | None = None,
    agent: str | None = None,
    best: bool = False,
    config_dir: str | Path | None = None,
) -> dict[str, list[str]]:
    """Write the policy that `load` would give to a new file, and name its inputs and outputs."""
    if not importlib.util.find_spec("onnx"):
        raise InputError("Export needs rlcli's extra, as in pip install '.[onnx]'.")
    if (path := user_path(onnx)).exists():
        raise InputError(f"{path} exists, and --onnx never overwrites. Name another file.")
    module = Exported(saved_policy(open_run(user_path(dir)), trust, config_dir, seed, agent, best))
    content = as_onnx(module)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return {"inputs": list(module.examples), "outputs": module.output_names}


def as_onnx(module: Exported) -> bytes:
    import onnx

    names, traced = [*module.examples, *module.output_names], io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            torch.onnx.export(
                module.eval(),
                tuple(module.examples.values()),
                traced,  # type: ignore[arg-type]
                input_names=list(module.examples),
                output_names=module.output_names,
                dynamic_axes={name: {0: "batch"} for name in names},
                opset_version=OPSET,
                dynamo=False,  # the newer exporter takes seconds, and refuses more users' modules
            )
        except RuntimeError as error:
            raise InputError(f"PyTorch cannot export this network: {describe(error)}") from error
    model = onnx.load_from_string(traced.getvalue())
    for node in model.graph.node:  # PyTorch leaves negative axes here, which ONNX does not take
        for order in node.attribute if node.op_type == "Transpose" else ():
            order.ints[:] = [axis % len(order.ints) for axis in order.ints]
    if module.mask_input:  # an input that is also an initializer may be left out
        every = np.ones((1, module.examples[module.mask_input].shape[1]), np.int8)
        model.graph.initializer.append(onnx.numpy_helper.from_array(every, module.mask_input))
    return bytes(model.SerializeToString())
