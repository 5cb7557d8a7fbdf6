"""A bench for an onnxruntime-genai model, on which a run is one generated token."""

from dataclasses import dataclass
from pathlib import Path

from ortview.capture.models import genai
from ortview.capture.models.session_process import LoadFailed, SessionProcess, Workload
from ortview.capture.standalone import runner
from ortview.core.worker import FunctionRaised
from ortview.model.genai_config import decoder_of
from ortview.ort.settings import Settings
from ortview.tuning.bench import Bench, Built
from ortview.tuning.candidates import requantising
from ortview.tuning.candidates.candidate import Candidate
from ortview.tuning.checking.error_metric import ErrorMetric


@dataclass(frozen=True)
class GenaiWorkload(Workload):
    """Its model is a folder, and the prompt is its only input."""

    prompt: str | None = None

    def load_into(self, process: SessionProcess) -> None:
        assert isinstance(self.model, Path)
        wanted = genai.generating(self.model, self.prompt, genai.TOKENS, self.settings)
        try:
            process.call(runner.load_genai, wanted, doing="loading the model")
        except FunctionRaised as error:
            raise LoadFailed(f"onnxruntime-genai cannot load the model: {error}") from error


class GenaiBench(Bench):
    def __init__(self, folder: Path, prompt: str | None, timeout_s: float) -> None:
        baseline = GenaiWorkload(folder, Settings(), [{}], prompt=prompt)
        super().__init__(baseline, ErrorMetric(), timeout_s)
        self._folder = folder

    def _rewrite(self, changes: list[Candidate], folder: Path) -> Built:
        """The accuracy level is the only change to the model that this bench is asked for."""
        file_name, copy = decoder_of(self._folder)["filename"], folder / "model"
        return Built(copy, requantising.copy_with_int8_arithmetic(self._folder, file_name, copy))
