"""Computes recorded steps, as one recipe with one node in autograd's graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad

from accy.torch.fusion.steps import Result, Step, steps_behind
from accy.torch.namesakes import Kind
from accy.torch.registration import call
from accy.torch.running import tensors_to_save
from accy.torch.trace import layouts_of


def is_transformed() -> bool:
    """Whether derivatives may flow through a tensor that does not say that it requires any."""
    return bool(forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active())


def compute(wanted: Sequence[Result]) -> None:
    """Gives each its value. PyTorch takes the views, so that they share memory as it promises."""
    bases = {base: None for each in wanted if (base := _base_of(each)).value is None}
    stored = [each for each in bases if each.step.kind not in (Kind.VIEW, Kind.CONSTANT)]
    for device in {each.layout[2] for each in stored}:
        steps = steps_behind(own := [each for each in stored if each.layout[2] == device])
        if _are_worth_fusing(steps):
            _Program(steps).run(own)
    for each in wanted:
        _in_pytorch(each)


def _base_of(result: Result) -> Result:
    """The result that it is a view of, if it is a view."""
    while result.value is None and result.step.kind is Kind.VIEW:
        if type(operand := result.step.operands[0]) is not Result:
            break
        result = operand
    return result


def _are_worth_fusing(steps: Sequence[Step]) -> bool:
    """PyTorch is as quick at one step of arithmetic, and at making constants."""
    if any(each.in_pytorch is None for each in steps):
        return True
    work = [each for each in steps if each.kind not in (Kind.VIEW, Kind.CONSTANT)]
    return len(work) > 1 and any(map(_is_at_hand, (e for step in steps for e in step.operands)))


def _is_at_hand(operand: Tensor | Result) -> bool:
    return type(operand) is not Result or operand.value is not None


def _in_pytorch(result: Tensor | Result) -> Tensor:
    if type(result) is not Result:
        return result
    if result.value is None:
        step, operands = result.step, [*map(_in_pytorch, result.step.operands)]
        assert step.in_pytorch
        with torch.set_grad_enabled(step.records_gradients), torch._C._DisableAutocast():
            result.fill(step.in_pytorch(*operands))
    return result.value


class _Program:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps, self._records_gradients = steps, any(e.records_gradients for e in steps)
        given = (each for step in steps for each in step.operands if _is_at_hand(each))
        self._inputs = [*{id(each): each for each in map(_in_pytorch, given)}.values()]
        self._integers = [each for step in steps for each in step.call.integers]
        self._numbers = [each for step in steps for each in step.call.numbers] or None
        self._of_inputs = {id(each): k for k, each in enumerate(self._inputs)}
        self._of_steps: dict[Step, int] = {}  # The position of each one's first result.
        self._count, self._texts = len(self._inputs), list[str]()
        for step in steps:
            self._write(step)

    def run(self, wanted: list[Result]) -> None:
        results = [*wanted, *self._for_the_gradient(wanted)]
        with torch.set_grad_enabled(self._records_gradients):
            values = call(self._recipe(results), self._inputs, self._integers, self._numbers)
        for each in self._pending_operands():
            each.was_fused = True
        for each, value in zip(wanted, values, strict=False):
            is_constant = value.requires_grad and not (each.requires_grad or is_transformed())
            each.fill(value.detach() if is_constant else value)

    def _write(self, step: Step) -> None:
        positions = tuple(map(self._position, step.operands))
        self._add(step.call.recipe, positions, step.results)
        if self._records_gradients and not step.records_gradients:
            for position in range(self._count - step.results, self._count):
                self._add("torch.detach(tensor)", (position,), 1)
        self._of_steps[step] = self._count - step.results

    def _add(self, recipe: str, positions: tuple[int, ...], results: int) -> None:
        self._texts.append(f"{recipe}, {positions}")
        self._count += results

    def _position(self, operand: Tensor | Result) -> int:
        if type(operand) is Result and operand.value is None:
            return self._of_steps[operand.step] + operand.position
        return self._of_inputs[id(_in_pytorch(operand))]

    def _recipe(self, results: Sequence[Result]) -> str:
        return f"fused({', '.join(self._texts)}, results={tuple(map(self._position, results))})"

    def _pending_operands(self) -> list[Result]:
        operands = (e for step in self._steps for e in step.operands if type(e) is Result)
        return [each for each in dict.fromkeys(operands) if each.value is None]

    def _for_the_gradient(self, wanted: list[Result]) -> list[Result]:
        """The results of passes that the gradient reads. It would otherwise do those again."""
        passes = [e for e in self._pending_operands() if e.step.takes_a_pass and e not in wanted]
        given = tuple(k for k, each in enumerate(wanted) if each.requires_grad)
        if not (passes and given):
            return []
        inputs, results = self._inputs, [*wanted, *passes]
        layouts = [*layouts_of(inputs), *(each.layout for each in results)]
        varying = tuple(k for k, each in enumerate(inputs) if each.requires_grad)
        scalars = self._integers, self._numbers
        read = tensors_to_save(
            self._recipe(results), layouts, len(inputs), varying, *scalars, given
        )
        return [each for k, each in enumerate(passes, len(inputs) + len(wanted)) if k in read]
