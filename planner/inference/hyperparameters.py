"""The model's tuned constants. Changing one changes estimates, flags or plans, so rerun the benchmarks afterwards.

The module imports nothing, so code that must start without numpy can use it. Two kinds of constant are elsewhere:

- Priors that a study can set (widths, lapses, day-to-day SDs, carry-overs, and the rates of off days and of lasting
  changes) have their defaults in `planner.config.prior`, and are documented in docs/settings.md.
- Cache sizes, chunk sizes, tolerances, iteration counts and grid resolutions are beside the code that uses them.

Each comment gives the meaning, then `[unit; origin]`. "log10" is a difference in log10 concentration. The origins are:

    assumed      A modelling choice, for which no derivation or fit is recorded.
    simulated    Recorded as having been set on simulated panels.
    convention   A reporting rule, or a standard statistical cut-off.

A page after the origin is the one in docs/ that states the value. docs/benchmarks.md measures the constants together.
"""

# One person: variation between sessions and between trials

# On an off day, such as with a cold, the threshold is raised by N(OFF_DAY_SHIFT, OFF_DAY_SD).
# [log10; assumed, method.md]
OFF_DAY_SHIFT = 1.3
OFF_DAY_SD = 0.7
# The SD of a lasting change that is neither a loss nor a recovery. [log10; assumed, method.md]
JUMP_STEP_SD = 1.2
# The probability that a lasting change is a loss or, from above the ladder, a recovery. [probability; assumed]
JUMP_LOSS_PROBABILITY = 0.6
# The smallest loss. Any larger size is allowed, because large partial losses were otherwise taken for off days.
# [log10; assumed]
JUMP_MIN_LOSS = 0.5
# Estimates assume no jump just before the latest session, unless its probability reaches this. Otherwise one poor
# session would stretch an interval past the ladder. [probability; convention, method.md]
JUMP_CONFIRMATION_PROBABILITY = 0.97
# The sharpness of the softplus that turns a sample's excess over the threshold into adaptation.
# [1 / log10; assumed, method.md]
ADAPTATION_SHARPNESS = 3
# The fraction of the adaptation that remains one trial later. [fraction; assumed, method.md]
ADAPTATION_RETENTION = 0.5

# The threshold grid

# The distance over which the default prior halves, past the uniform part of the grid. [log10; assumed, method.md]
TAIL_HALF_LIFE = 0.5
# A kit is made to span its population, so its default prior is also multiplied by a broad normal curve about its middle
# step. Under a flat prior, a first patient's misses pass for the lapses of someone far beyond the weakest step. The SD
# is this fraction of the kit's range, and at least the minimum. [fraction, log10; simulated, method.md]
KIT_PRIOR_RELATIVE_SD = 0.45
KIT_PRIOR_MIN_SD = 2.0
# A threshold counts as clearly out of range from this distance past the served concentrations.
# [log10; assumed, method.md]
OUT_OF_RANGE_MARGIN = 0.3
# On a grid whose uniform part is shorter than this, priors on the SD between people shrink in proportion.
# [log10; assumed]
FULL_SCALE_RANGE = 5

# Planning: the clipped loss, which spends no trials on telling apart thresholds outside its limits

# The loss treats thresholds further than this past an end of the ladder as equal. [log10; assumed, method.md]
LOSS_LADDER_MARGIN = 0.3
# If lasting changes are possible, the loss is also clipped outside these posterior quantiles. The upper one is that of
# the reported interval, so that a block includes the strong sample that closes an interval which is open at the top.
# [probability; simulated]
LOSS_CLIP_QUANTILES = (0.05, 0.975)
# The distance from those quantiles to the clipping limits. [log10; assumed, method.md]
LOSS_CLIP_MARGIN = 0.3
# After this many sessions a person counts as monitored. [sessions; assumed, method.md]
MONITORING_MIN_SESSIONS = 4
# The upper margin for a monitored person. It spends about three strong samples a block on detecting a loss of smell.
# [log10; assumed, method.md]
MONITORING_LOSS_CLIP_MARGIN = 1.5

# The population

# The proportion of every population that follows the configured prior, so that a lone outlier is not shrunk.
# [proportion; assumed, method.md]
OUTLIER_RATE = 0.02
# The weight of the configured prior beside the other people on the panel. [people; assumed, method.md]
PRIOR_SAMPLE_SIZE = 0.3
# The range of the log-uniform prior on the SD of thresholds between people. [log10; assumed, method.md]
POPULATION_SD_RANGE = (0.12, 2.0)
# That prior is weighted by 1 / (1 + (POPULATION_SD_SOFT_MIN / SD)**2), because accepting a very narrow population on
# little evidence would narrow every interval. [log10; assumed, method.md]
POPULATION_SD_SOFT_MIN = 0.35
# The range of ln(second SD / first SD) in a mixture of two normals: about a factor of two.
# [natural log; assumed, method.md]
COMPONENT_LOG_SD_RATIO_RANGE = (-0.7, 0.7)
# Added to the prior density of a population's center, so that responses can overrule a peaked configured prior.
# [fraction of the peak density; assumed]
CENTER_PRIOR_FLOOR = 0.02
# Populations get a component beyond an end of the ladder if more than this many people are expected there.
# [people; assumed]
OUT_OF_RANGE_MIN_PEOPLE = 1.5
# The normal prior on the population mean of each nuisance parameter. Published taste panels have widths near 0.5 and
# day-to-day SDs near 0.17, both in the lower half of the default axes; the publications are not recorded.
# [position on the axis, from 0 to 1; simulated]
NUISANCE_CENTER_MEANS = {"lapse": 0.5, "width": 0.4, "day_sd": 0.3}
NUISANCE_CENTER_SD = 0.25
# The equally likely SDs of a nuisance parameter between people. [position on the axis; assumed, method.md]
NUISANCE_POPULATION_SDS = (0.09, 0.14, 0.22, 0.4)
# On an axis of two points, the SD of their log odds around the configured odds. [natural log; assumed, method.md]
NUISANCE_LOG_ODDS_SD = 1.5

# Outliers in a person's prior

# The SD by which an outlier's threshold differs from a member of the population. [log10; assumed, method.md]
OUTLIER_SD = 1.15
# The parameters (a, b) of the beta prior on the proportion of outliers. The proportion is learned, because a fixed
# heavy tail let one series of correct guesses move a person on a narrow panel by a decade. [people; simulated]
OUTLIER_PRIOR = (0.15, 0.15)
# A person's outlier proportion is learned from entry groups less than this many times the size of theirs.
# [ratio; assumed]
MAX_GROUP_SIZE_RATIO = 2
# The prior odds of a threshold above the ladder against an off day that looks the same in a single session. With them,
# someone who detects nothing in their only session is reported above the ladder. [odds; simulated]
UNCONFIRMED_ANOSMIA_ODDS = 1.75

# Fitting the carry-over

# The SD by which the fitted threshold distribution is smoothed in each round. [log10; assumed, method.md]
CARRY_OVER_SMOOTHING_SD = 0.15
# The weight of the configured prior in that fit. [people; assumed, method.md]
CARRY_OVER_PRIOR_SAMPLE_SIZE = 2
# In that fit, the approximate probability that a session is unrelated to the person's others. [probability; assumed]
UNRELATED_SESSION_PROBABILITY = 0.003

# Errors that everyone in a group shares

# The SD of the difference between one session's solutions and their labels. [log10; simulated, method.md]
SOLUTION_SD = 0.05
# Off days and lapses can be mistaken for higher thresholds. The SD of the resulting error in a group's threshold is
# OFF_DAY_ERROR_SCALE * (off-day rate) + LAPSE_ERROR_SCALE * (SD of lapses between people). These values make group
# intervals reach their coverage on the benchmarks' panels. [log10 per unit of probability; simulated]
OFF_DAY_ERROR_SCALE = 1.0
LAPSE_ERROR_SCALE = 0.6
# The cap on the relative SE of the population's spread. It keeps thresholds in order within the 95% interval.
# [fraction; assumed]
MAX_SPREAD_RELATIVE_SE = 0.4

# Bimodality

# The upper bound of the proportion above the ladder also allows for the within-ladder density raised to this power.
# [exponent; simulated, with 60 people of whom a fifth smell nothing]
ABOVE_LADDER_SHARPENING = 2

# In a gap, the density is below this fraction of the lower of the peaks on its two sides.
# [fraction; convention, reports.md]
BIMODALITY_MAX_DENSITY_RATIO = 0.75
# The minimum size of each component, so that one outlier is not a component.
# [proportion, and people; convention, reports.md]
BIMODALITY_MIN_PROPORTION = 0.08
BIMODALITY_MIN_PEOPLE = 2
# The posterior probability of a gap from which two components are reported. [probability; convention, reports.md]
BIMODALITY_MIN_PROBABILITY = 0.6

# Planning from a person's other odorants

# The prior probability that an odorant's thresholds follow those of another. [probability; assumed, method.md]
CROSS_ODORANT_RELATED_PROBABILITY = 0.5
# The proportion of people who are exceptions to such a relation. [proportion; assumed, method.md]
CROSS_ODORANT_EXCEPTION_RATE = 0.1
# The equally likely SDs of a person's difference between the two odorants. [log10; assumed, method.md]
CROSS_ODORANT_DIFFERENCE_SDS = (0.15, 0.3, 0.55)
# The prior SD of the mean difference, around the difference of the panel's medians. [log10; assumed, method.md]
CROSS_ODORANT_SHIFT_SD = 0.5
# The typical observer through whom the other odorant's responses are read. [log10, probability, log10; assumed]
CROSS_ODORANT_WIDTH = 1.1
CROSS_ODORANT_LAPSE = 0.04
CROSS_ODORANT_DAY_SD = 0.2
# The number of people who must have responses for both odorants. [people; assumed]
CROSS_ODORANT_MIN_PEOPLE = 3

# Comparisons

# The prior on the SD between people: ln SD is normal, and truncated to a range. An informative prior keeps the interval
# of a group of three finite. [log10, natural log, log10; assumed, compare.md for the median and the SD]
BETWEEN_PERSON_SD_MEDIAN = 0.7
BETWEEN_PERSON_LOG_SD_SD = 0.7
BETWEEN_PERSON_SD_RANGE = (0.08, 3.0)
# The anosmic proportion is a uniform variable to this power: usually near 0, occasionally large.
# [exponent; assumed, compare.md]
ANOSMIA_PRIOR_POWER = 3
# Past the ladder, the prior density of a group's mean halves over this distance, and ends after this many halvings.
# [log10, and a count; assumed]
CENTER_PRIOR_HALF_LIFE = 0.4
CENTER_PRIOR_MAX_HALVINGS = 6
# The bound of the uniform prior on a slope. [log10 per SD of the covariate; assumed]
MAX_STANDARDIZED_SLOPE = 3
# The range of the log-uniform prior on the SD of people's paired differences: from one compound in two matrices to two
# unrelated odorants. [log10; assumed, compare.md]
PAIRED_DIFFERENCE_SD_RANGE = (0.05, 3.0)
# Prior counts of people, as [detects the first or not][detects the second or not]. [people; assumed]
PAIRED_CLASS_PRIOR_COUNTS = ((2.0, 0.1), (0.1, 0.3))
# The weight of the model's variance of a paired shift, beside the jackknife's. [people; assumed]
MODEL_VARIANCE_SAMPLE_SIZE = 4
# The prior probability that two compared odorants have the same carry-over. [probability; assumed, compare.md]
SAME_CARRY_OVER_PROBABILITY = 0.9

# Flags on a person. docs/benchmarks.md has their false-alarm and detection rates.

# `changed`: a jump of at least CHANGE_MIN_SIZE has at least this probability.
# [probability, log10; convention, method.md]
CHANGE_MIN_PROBABILITY = 0.5
CHANGE_MIN_SIZE = 0.5
# `retest`: an unreported change has at least this probability. [probability; convention, reports.md]
RETEST_PROBABILITY = 0.1
# Only changes within this many latest sessions count for `retest`. For an older one the uncertainty concerns the
# earlier threshold, which no further session can measure. [sessions; assumed]
RETEST_SESSIONS = 6
# A session is reported as an off day above this probability. [probability; convention]
OFF_DAY_REPORT_PROBABILITY = 0.5
# `careless`: the lapse is at least CARELESS_MIN_LAPSE, with more than this probability. [probabilities; convention]
CARELESS_MIN_LAPSE = 0.15
CARELESS_FLAG_PROBABILITY = 0.8
# `misfit`: the posterior predictive p-value is below this. [p-value; convention, reports.md]
POOR_FIT_P_VALUE = 0.04
# `position`: the binomial p-value, corrected for the number of positions, is below this.
# [p-value; convention, reports.md]
POSITION_P_VALUE = 0.005
# `edge`: more than GRID_EDGE_MIN_MASS of the width's posterior is in the outer 1 / GRID_EDGE_DIVISOR of its points.
# [probability, and a divisor; convention]
GRID_EDGE_MIN_MASS = 0.6
GRID_EDGE_DIVISOR = 7
# `prior`: the posterior overlaps the prior by at least this mass, and retains more than this fraction of its variance.
# [probability, fraction; convention, reports.md for the variance]
PRIOR_DOMINATED_MIN_OVERLAP = 2 / 3
PRIOR_DOMINATED_VARIANCE_RATIO = 0.5
# `falling`: the trend statistic is below this, which is one-sided p = 0.01. [z-score; convention, e679.md]
NEGATIVE_TREND_Z = -2.33

# Tests against the guess rate. By Ville's inequality, a likelihood ratio exceeds L with probability at most 1 / L under
# its null hypothesis. docs/reports.md has the measured rates.

# A score is clearly above the guess rate from here, which is one-sided p = 0.005. [z-score; convention, reports.md]
ABOVE_GUESS_RATE_Z = 2.58
# `chance`: guessing explains a session this much better than the reference panel. [odds; simulated, reports.md]
GUESSED_SESSION_ODDS = 25
# `below-chance`: a lower rate explains the total score this much better than guessing. [odds; convention, reports.md]
LOW_SCORE_ODDS = 5_000
# The same for the score up to any concentration, from which the task was not a forced choice.
# [odds; convention, reports.md]
NOT_FORCED_CHOICE_ODDS = 1e8
# The lower rates in those two tests. A score above about 0.7 of the guess rate favours neither.
# [fraction of the guess rate; assumed]
BELOW_GUESS_RATE_FRACTIONS = (0.05, 0.4)
# The reference panel's equally likely medians, anosmic proportions, proportion of uniformly distributed outliers, and
# probability of a day on which a person detects nothing. They were tuned on planned blocks, after false alarms on weak
# first sessions and on panels with many anosmic people. [fraction of the ladder, then probabilities; simulated]
REFERENCE_MEDIAN_POSITIONS = (0.35, 0.45, 0.55)
REFERENCE_ANOSMIA_RATES = (0.0, 0.02, 0.1, 0.5)
REFERENCE_OUTLIER_RATE = 0.1
REFERENCE_OFF_DAY_RATE = 0.05
# Its SD between people and its curve, which is wider than a person's to absorb day-to-day variation.
# [log10, log10, probability; assumed]
REFERENCE_BETWEEN_PERSON_SD = 0.6
REFERENCE_WIDTH = 1.3
REFERENCE_LAPSE = 0.04
