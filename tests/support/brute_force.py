"""A brute-force reference implementation of the model in docs/method.md. It uses none of the product's mathematics."""

import math
from itertools import product

import numpy as np
from scipy.special import expit, ndtr, ndtri, xlogy

from planner.config.prior import Prior, ThresholdPrior
from planner.config.settings import FAMILIES, Odorant, Settings
from planner.inference.psychometric.grid import Session, build_grid
from planner.inference.psychometric.person import compute_person_posterior

Z = np.log(-np.log(0.1)) - np.log(-np.log(0.9))
CURVES = {
    "logistic": lambda u: expit(2 * np.log(9) * u),
    "gaussian": lambda u: ndtr(2 * ndtri(0.9) * u),
    "gumbel": lambda u: 1 - np.exp(-np.log(2) * np.exp(np.minimum(Z * u, 50))),
    "reverse-gumbel": lambda u: np.exp(-np.log(2) * np.exp(np.minimum(-Z * u, 50))),
}
CURVES |= {"weibull": CURVES["gumbel"], "reverse-weibull": CURVES["reverse-gumbel"]}


class BruteForceModel:
    """`joint` is the posterior [threshold, day SD, width, lapse, carry-over] on a grid that the settings specify.

    A day's shift is integrated on 161 points. Constants are repeated here, so that a changed hyperparameter is noticed.
    """

    def __init__(self, settings, odorant):
        prior = self.prior = odorant.prior
        self.curve, self.guess_rate, self.ends = CURVES[settings.family], settings.guess_rate, np.log10(odorant.ends)
        self.thresholds = np.linspace(
            np.log10(prior.threshold.min), np.log10(prior.threshold.max), prior.threshold.points
        )
        self.shifts = np.linspace(-6, 6, 161) if any(prior.day_to_day_sd) or prior.off_days else np.zeros(1)
        lapses, carry_overs = prior.lapse or (0.02, 0.25), prior.carry_over or (0,)
        self.axes = np.ix_(self.thresholds, prior.day_to_day_sd, prior.width, lapses, carry_overs, self.shifts)
        self.joint = np.ones([axis.size for axis in self.axes[:-1]]) * (1 if prior.lapse else np.array([[9], [1]]))
        self.joint /= self.joint.sum()
        self.session_count = 0

    @property
    def mass(self):
        """The posterior [threshold, day SD, width, lapse]."""
        return self.joint.sum(axis=-1)

    def compute_correct_probabilities(self, block, ignore_adaptation=False):
        """Return P(correct) for each concentration in `block`: a list for an ordinary day, and one for any off day."""
        m, sd, w, lapse, k, shift = self.axes
        days = []
        for day in [m + sd * shift, m + 1.3 + 0.7 * shift][: 1 + bool(self.prior.off_days)]:
            days.append([])
            adaptation = 0
            for x in np.log10(block):
                detected = self.curve((x - day - adaptation) / w)
                days[-1].append(self.guess_rate + (1 - self.guess_rate - lapse) * detected)
                adaptation = (
                    0 if ignore_adaptation else adaptation / 2 + k * np.logaddexp(0, 3 * (x - day - adaptation)) / 3
                )
        return days

    def compute_likelihood(self, probabilities, responses):
        normal_weights, off_day_rate = np.exp(-(self.shifts**2) / 2), self.prior.off_days or 0
        total = 0
        for weight, day in zip((1 - off_day_rate, off_day_rate), probabilities, strict=False):
            by_shift = math.prod(p if is_correct else 1 - p for p, is_correct in zip(day, responses, strict=True))
            total += weight * by_shift @ normal_weights / normal_weights.sum()
        return total

    def predict_next_session(self):
        """Return the joint distribution at the next session."""
        if not (self.session_count and self.prior.change):
            return self.joint
        m, (low, high), jumped = self.thresholds, self.ends, np.zeros_like(self.joint)
        for old, mass in zip(m, self.joint, strict=True):
            step = np.exp(-0.5 * ((m - old) / 1.2) ** 2)
            loss = (m > min(old + 0.5, m[-1]) - 1e-6) / np.sqrt(np.maximum(m - old, 0.5))
            other = (low <= m) & (m <= high) if old > high else loss
            jumped += np.multiply.outer(0.4 * step / step.sum() + 0.6 * other / other.sum(), mass)
        return self.joint + self.prior.change * (jumped - self.joint)

    def add_session(self, block, responses, is_ordered=True):
        probabilities = self.compute_correct_probabilities(block, ignore_adaptation=not is_ordered)
        self.joint = self.predict_next_session() * self.compute_likelihood(probabilities, responses)
        self.joint /= self.joint.sum()
        self.session_count += 1

    def compute_expected_loss(self, block, goal):
        """Return the expected loss of `goal` after `block`. Like planning, it ignores adaptation."""
        total, before = 0, self.predict_next_session()
        probabilities = self.compute_correct_probabilities(block, ignore_adaptation=True)
        for responses in product((0, 1), repeat=len(block)):
            joint = (before * self.compute_likelihood(probabilities, responses)).sum(axis=-1)
            if joint.sum() > 0:
                total += joint.sum() * self.compute_loss(joint / joint.sum(), goal)
        return total

    def compute_loss(self, mass, goal):
        p, m = mass.sum(axis=(1, 2, 3)), self.thresholds
        return {
            "variance": p @ (m - p @ m) ** 2,
            "entropy": -xlogy(p, p).sum(),
            "absolute-error": p @ np.abs(m - m[np.searchsorted(np.cumsum(p), 0.5)]),
            "mode-error": 1 - p.max(),
            "joint-entropy": -xlogy(mass, mass).sum(),
        }[goal]


def generate_random_problem(seed, has_day_variation=False, level_count=7):
    """Return random settings, their odorant, and the product's and the reference posterior after random sessions."""
    rng = np.random.default_rng(seed)
    prior = Prior(
        ThresholdPrior(0.5, 200, int(rng.integers(4, 25))),
        tuple(np.sort(rng.uniform(0.5 if has_day_variation else 0.1, 2, rng.integers(1, 4)))),
        tuple(np.sort(rng.choice([0, 0.01, 0.05, 0.1], rng.integers(1, 3), replace=False))),
        (0, 0.15, 0.3) if has_day_variation else (0,),
        off_days=0,
        change=0,
        carry_over=(0,),
    )
    odorant = Odorant("ppb", 1, 100, levels=tuple(np.geomspace(1, 100, level_count).tolist()), prior=prior)
    settings = Settings({"x": odorant}, protocol=f"{rng.integers(2, 11)}-AFC", family=FAMILIES[seed % 6])
    grid, reference, sessions = build_grid(settings, odorant), BruteForceModel(settings, odorant), []
    for _ in range(rng.integers(3)):
        block = np.sort(10 ** rng.uniform(0, 2, 4))
        responses = (rng.random(4) < np.linspace(0.3, 1, 4)).astype(int)
        reference.add_session(block, responses)
        sessions.append(Session(np.log10(block), responses, settings.guess_rate))
    return settings, odorant, compute_person_posterior(grid, grid.priors, sessions), reference
