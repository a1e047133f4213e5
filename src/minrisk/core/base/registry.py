"""The one table through which the core reaches the features. Each is imported when it is first needed."""

LEARNERS = {
    "gaussian": "minrisk.core.learning.gaussian.learner:GaussianLearner",
    "additive": "minrisk.pooled.learner:AdditiveLearner",
    "boosted": "minrisk.pooled.learner:BoostedLearner",
    "best": "minrisk.pooled.learner:BestLearner",
    "network": "minrisk.networks.learner:NetworkLearner",
}
"""From each name that `method` takes to its learner's class."""

FIT_WITH_ACTIONS = "minrisk.effects.fitting:fit_with_actions"
"""What `fit` calls when it is told which action each row got."""

KINDS = {
    "model": "minrisk.core.documents.model:ModelDocument",
    "scores": "minrisk.core.documents.posteriors:ScoresDocument",
    "adjusted model": "minrisk.core.documents.posteriors:AdjustedDocument",
    "loss": "minrisk.core.documents.loss:LossDocument",
    "rule": "minrisk.core.documents.rule:RuleDocument",
    "limited rule": "minrisk.core.documents.limits:LimitedRuleDocument",
    "discriminative model": "minrisk.pooled.document:DiscriminativeDocument",
    "action model": "minrisk.effects.document:ActionDocument",
    "scorecard": "minrisk.export.scorecard.document:ScorecardDocument",
    "network": "minrisk.networks.formats.documents:NetworkDocument",
    "network model": "minrisk.networks.formats.model_document:NetworkModelDocument",
    "influence diagram": "minrisk.networks.formats.documents:DiagramDocument",
    "minimax rule": "minrisk.theory.documents:MinimaxDocument",
    "neyman-pearson rule": "minrisk.theory.documents:NeymanPearsonDocument",
}
"""From the `kind` of each saved file, which its value's class has as `saved_as`, to its document's class."""

UPGRADE = "minrisk.migrations.files:upgraded"
"""From the fields of a file of an earlier version to today's."""

WITHIN = "minrisk.limits.within:within"
"""From a rule and some limits to the rule that keeps them."""
