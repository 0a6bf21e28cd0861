"""Computes recorded steps, as programs that each make one node in autograd's graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad

from accy.torch.fusion.steps import MOST_STEPS, Result, Step, steps_behind, stored
from accy.torch.fusion.writes import may_share
from accy.torch.namesakes import Kind
from accy.torch.registration import call
from accy.torch.running import tensors_to_save
from accy.torch.trace import layouts_of


def is_transformed() -> bool:
    """Whether forward mode or `torch.func` is on. `requires_grad` misses their derivatives."""
    return bool(forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active())


def compute(wanted: Sequence[Result], changing: Sequence[Tensor], for_one_call: bool) -> None:
    """Gives each result its value. `changing` are tensors that are about to be changed in place.

    Programs store only the bases of views. PyTorch then takes the views, so they share memory.
    """
    bases = {base: None for each in wanted if (base := _base_of(each)).value is None}
    stored_bases = [each for each in bases if each.step.kind not in (Kind.VIEW, Kind.CONSTANT)]
    for group in _groups(stored_bases, for_one_call):
        own = [each for each in group if each.value is None]
        if _are_worth_fusing(steps := steps_behind(own)):
            if not any(map(_reads_a_tensor, steps)):  # A program takes its device from one.
                _in_pytorch(next(e for step in steps for e in step.operands))
                steps = steps_behind(own)
            _Program(steps, own, changing).run()
    for each in wanted:
        for step in steps_behind([each]) if each.value is None else ():
            for operand in step.operands:  # In this order, no call recurses.
                _in_pytorch(operand)
        _in_pytorch(each)


def _groups(results: list[Result], for_one_call: bool) -> list[list[Result]]:
    """The results that share each program, and so one node in autograd's graph.

    They must have gradients by the same tensors, or one's backward pass would give the other's
    inputs zeros. They must also share a step or a consumer, or it would free the other's graph.
    """
    if len(results) == 1:
        return [results]
    groups: list[tuple[set[Step], object, list[Result]]] = []
    for each in results:
        steps, key = {*steps_behind([each])}, (each.layout[2], _varying_behind([each]))
        for known, theirs, group in groups[-MOST_STEPS:]:
            is_related = key == theirs and (for_one_call or known & steps)
            if is_related and len(known | steps) <= MOST_STEPS:
                known |= steps
                group.append(each)
                break
        else:
            groups.append((steps, key, [each]))
    return [group for _, _, group in groups]


def _varying_behind(results: Sequence[Result]) -> set[int]:
    """The identities of the stored tensors that the results' gradients flow to."""
    reached, found = {each.step for each in results if each.requires_grad}, set()
    for step in reversed(steps_behind(results)):
        for each in step.operands if step in reached else ():
            if each.requires_grad and stored(each) is None:
                reached.add(each.step)
            elif each.requires_grad:
                found.add(id(stored(each)))
    return found


def _base_of(result: Result) -> Result:
    """The result whose memory this one views, or else this one itself."""
    while result.value is None and result.step.kind is Kind.VIEW:
        if type(operand := result.step.operands[0]) is not Result:
            break
        result = operand
    return result


def _are_worth_fusing(steps: Sequence[Step]) -> bool:
    """PyTorch is as quick as a program at one step of arithmetic, and at work on constants."""
    if any(each.kind in (Kind.GATHER, Kind.SCATTER, Kind.ACCY) for each in steps):
        return True
    work = [each for each in steps if each.kind not in (Kind.VIEW, Kind.CONSTANT)]
    return len(work) > 1 and any(map(_reads_a_tensor, steps))


def _reads_a_tensor(step: Step) -> bool:
    return any(stored(each) is not None for each in step.operands)


def _in_pytorch(result: Tensor | Result) -> Tensor:
    """The value. If there is none yet, PyTorch runs the step on the operands' values."""
    if type(result) is Result and result.value is None:
        step, operands = result.step, [*map(stored, result.step.operands)]
        assert step.in_pytorch
        step.check_operands()
        with torch.set_grad_enabled(step.records_gradients), torch._C._DisableAutocast():
            value = step.in_pytorch(*operands)
            # Each deferred tensor takes over its value, so two cannot have the same object.
            result.fill(value[...] if any(value is each for each in operands) else value)
    return stored(result)


class _Program:
    """Writes steps as one `fused` recipe, and runs that."""

    def __init__(
        self, steps: Sequence[Step], wanted: list[Result], changing: Sequence[Tensor]
    ) -> None:
        self._steps, self._wanted = steps, wanted
        self._records_gradients = any(each.records_gradients for each in steps)
        values = (stored(each) for step in steps for each in step.operands)
        inputs = {id(each): each for each in values if each is not None}
        self._of_inputs = {key: k for k, key in enumerate(inputs)}
        self._inputs = self._as_inputs([*inputs.values()], changing)
        self._integers = [each for step in steps for each in step.call.integers]
        self._numbers = [each for step in steps for each in step.call.numbers] or None
        self._of_steps: dict[Step, int] = {}  # The position of each step's first result.
        self._count, self._texts = len(self._inputs), list[str]()
        for step in steps:
            step.check_operands()
            self._write(step)

    def run(self) -> None:
        results = [*self._wanted, *self._passes_to_save()]
        with torch.set_grad_enabled(self._records_gradients):
            values = call(self._recipe(results), self._inputs, self._integers, self._numbers)
            for each in self._pending_operands():
                each.was_fused = True
            for each, value in zip(self._wanted, values, strict=False):
                if each.strides:
                    value = value.new_empty_strided(value.shape, each.strides).copy_(value)
                is_constant = value.requires_grad and not (each.requires_grad or is_transformed())
                each.fill(value.detach() if is_constant else value)

    def _as_inputs(self, tensors: list[Tensor], changing: Sequence[Tensor]) -> list[Tensor]:
        """Detaches a tensor that no gradient reaches, so that it gets None and not zeros.

        Copies one that is about to change, as in `h += f(h)`, since the gradient may read it.
        """
        varying = _varying_behind(self._wanted)
        if not is_transformed():
            tensors = [
                e.detach() if e.requires_grad and id(e) not in varying else e for e in tensors
            ]
        if not (changing and (varying or is_transformed())):
            return tensors
        with torch.set_grad_enabled(self._records_gradients):
            return [each.clone() if may_share(each, changing) else each for each in tensors]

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
        return self._of_inputs[id(stored(operand))]

    def _recipe(self, results: Sequence[Result]) -> str:
        return f"fused({', '.join(self._texts)}, results={tuple(map(self._position, results))})"

    def _pending_operands(self) -> list[Result]:
        operands = (e for step in self._steps for e in step.operands if type(e) is Result)
        return [each for each in dict.fromkeys(operands) if each.value is None]

    def _passes_to_save(self) -> list[Result]:
        """The passes' results that the gradient reads. They are stored, to spare it the passes."""
        wanted = self._wanted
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
