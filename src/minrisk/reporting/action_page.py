"""The page for a rule whose actions change the class."""

from minrisk.core.base.display import tables_of
from minrisk.core.rules.rule import Rule
from minrisk.plot.lettering import feature_text
from minrisk.reporting.blocks import Page, Section
from minrisk.reporting.wording import counted, quoted, series


def action_page(rule: Rule) -> Page:
    """It has no costs of its own: those can only be measured on a log."""
    model, actions = rule.model, rule.loss.actions
    words = (
        f"For each case, the model works out each outcome's chance under {series(map(quoted, actions))}, "
        f"from {series(map(feature_text, model.modelled), most=40) or 'past cases'}. Take the action whose "
        "expected cost is least. An action that was never tried on such cases is charged its worst cost."
    )
    needs = "Its cost can be found only on cases with their actions and outcomes. Give some (--data)."
    sections = [
        Section("The rule", [words]),
        Section("What it costs", [needs]),
        Section("What it rests on", tables_of(rule.loss)),
    ]
    fitted = f", fitted to {counted(model.summary.rows, 'case')}" if model.summary else ""
    return Page(f"Deciding on {model.action_column}", f"A model of what each action does{fitted}.", sections)
