"""A converted file, which a native runtime runs in a process of its own."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare, placing
from tslint.dynamic.targets.lowered.worker import NativeError, Session, Worker


class NativeArtifact(Artifact):
    @abstractmethod
    def opener(self) -> Callable[[], Session]:
        """What loads the file in the other process. It is pickled."""

    @staticmethod
    def readable(failure: NativeError) -> str:
        """The line that says what went wrong."""
        return str(failure)

    def close(self) -> None:
        if self.loaded is not None:
            self.loaded.close()
        super().close()

    def weights(self) -> Iterator[Any]:
        """No weights, as compilers fold and repack them past recognition."""
        return iter(())

    def _read(self) -> Any:
        self.close()
        return self._reworded(lambda: Worker(self.opener()))

    def _call(self, given: Example) -> Any:
        plain = [
            compare.leaves(each)[0].contiguous() if torch.is_tensor(each) else each
            for each in given.args
        ]
        return self._reworded(lambda: self._ask(plain, placing.left_on_host(given)))

    def _ask(self, inputs: Sequence[Any], on_host: frozenset[int]) -> Any:
        """`inputs` are all on the CPU. `on_host` are those that stay there in a run on a GPU."""
        return self.loaded(inputs)

    def _reworded(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except NativeError as failure:
            said = self.readable(failure)
            raise type(failure)(said, f"{failure}\n{failure.log}") from None
