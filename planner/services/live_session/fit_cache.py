"""`FitCache`: the latest fit of the panel for each odorant, which may be older than the study."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from planner.analysis.block_selection import count_other_odorant_responses
from planner.analysis.panel_fits import fit_odorant
from planner.config.settings import Settings
from planner.inference.hierarchical.cross_odorant import ResponseCounts
from planner.inference.hierarchical.panel import PanelFit
from planner.storage.repository import Study

# A panel of at most this many people is refitted for a result, which then equals that of the threshold report.
_MAX_SMALL_PANEL_SIZE = 60
# After a fit, the next one in the background waits for this multiple of its duration.
_IDLE_TIME_RATIO = 10


class CachedFit(NamedTuple):
    """The `fit` of one odorant, and the counts of responses to the `other_odorants`, as of one snapshot."""

    fit: PanelFit
    other_odorants: list[ResponseCounts]
    settings: Settings
    data_version: object
    # The `time.monotonic` before which it is not refitted in the background.
    refit_time: float


class FitCache:
    """A thread-safe cache. If `is_synchronous`, a request for a current fit always gets one."""

    def __init__(self, is_synchronous: bool) -> None:
        self._is_synchronous = is_synchronous
        self._fits: dict[str, CachedFit] = {}
        # A fit needs about 100 MB, which the allocator retains for each thread that has computed one.
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="live-fit")

    def close(self) -> None:
        """Wait for any running fit, and stop its thread."""
        self._executor.shutdown()

    def get_fit(self, study: Study, odorant: str) -> CachedFit:
        """Return the latest fit of `odorant`. It is computed now only if there is none for the settings of `study`."""
        cached = self._fits.get(odorant)
        return cached if cached and cached.settings == study.settings else self._update_fit(study, odorant)

    def get_start_fit(self, study: Study, odorant: str) -> CachedFit:
        """Return the fit of `odorant` from which a session of `study` starts."""
        return self._update_fit(study, odorant) if self._is_synchronous else self.get_fit(study, odorant)

    def get_result_fit(self, study: Study, odorant: str) -> CachedFit:
        """Return the fit of `odorant` for a result in `study`. In a large panel, a few sessions barely change it."""
        cached = self.get_fit(study, odorant)
        is_refitted = self._is_synchronous or len(cached.fit.sessions) <= _MAX_SMALL_PANEL_SIZE
        return self._update_fit(study, odorant) if is_refitted else cached

    def refresh_fits(self, study: Study, odorants: Iterable[str]) -> None:
        """Refit those of `odorants` whose fit is older than `study`, unless that would keep the processor busy."""
        for odorant in odorants:
            if (cached := self._fits.get(odorant)) is None or time.monotonic() >= cached.refit_time:
                self._update_fit(study, odorant)

    def _update_fit(self, study: Study, odorant: str) -> CachedFit:
        paths = [*(file.path for file in study.cohort_files.values()), *study.pending_paths]
        data_version = study.excluded_panellists, [study.files.get(path) for path in paths]

        def find_current_fit() -> CachedFit | None:
            cached = self._fits.get(odorant)
            return (
                cached if cached and (cached.settings, cached.data_version) == (study.settings, data_version) else None
            )

        def compute_fit() -> CachedFit:
            # An earlier task in the queue may have computed it.
            if cached := find_current_fit():
                return cached
            start_time = time.monotonic()
            fit = fit_odorant(study, odorant)
            # A fit is lazy, and this computes it.
            fit.get_priors("")
            other_odorants = count_other_odorant_responses(study, odorant)
            refit_time = (end_time := time.monotonic()) + _IDLE_TIME_RATIO * (end_time - start_time)
            cached = self._fits[odorant] = CachedFit(fit, other_odorants, study.settings, data_version, refit_time)
            return cached

        if self._is_synchronous:
            return compute_fit()
        return find_current_fit() or self._executor.submit(compute_fit).result()
