"""Checking the columns' roles against the whole table. A column that is not used must be shown harmless."""

from riskcert.readers.audit import clusters, pairing, repeats
from riskcert.readers.audit.whole import WholeTable
from riskcert.readers.doubts import ask_about_topics
from riskcert.tables.column_names import names_a_cost, plain

__all__ = ["WholeTable", "ask", "ask_about_clusters", "refuse_misreading"]


def ask(whole: WholeTable) -> None:
    """Raise the first question that the rows leave open. Otherwise complete the roles with `trial` and `mix`."""
    is_needed = whole.unused or whole.may_merge_files or whole.has_unconfirmed_id
    if not is_needed or not whole.has_examples:
        return
    for name in whole.samples.columns:
        ask_about_topics(whole.table.name, name, whole.samples.labels[name])
    trial = None
    if whole.rows_repeat:
        trial = repeats.find_trial(whole)
        if trial is None:
            repeats.ask_about_events(whole)
            repeats.ask_about_merged_files(whole)
        repeats.ask_about_settings(whole, trial)
        repeats.ask_about_id(whole)
    repeats.ask_about_pending(whole, trial)
    pairing.ask_about_moved_values(whole)
    pairing.ask_about_wording(whole)
    cuts = clusters.cuts_of(whole)
    clusters.ask_about_copies(whole, cuts)
    clusters.ask_about_agreement(whole, cuts)
    clusters.ask_if_untestable(whole, cuts)

    mix = {name: whole.samples.labels[name] for name in clusters.mixes(whole, cuts)}
    for table, roles in zip(whole.tables, whole.found, strict=False):
        roles.trial = trial if trial in table.columns else None
        roles.mix = mix


def ask_about_clusters(whole: WholeTable) -> None:
    """For a further metric of the same rows, which may be clustered although the first is not."""
    if not whole.unused or not whole.has_examples:
        return
    # What a run used up goes with its other measures, but says nothing about how the examples were drawn.
    of_runs = [name for name in whole.samples.columns if names_a_cost(plain(name))]
    of_runs += [name for name in whole.samples.columns if whole.samples.varies_within(name, ["unit"])]
    clusters.ask_about_agreement(whole, [cut for cut in clusters.cuts_of(whole) if cut.column not in of_runs])


def refuse_misreading(whole: WholeTable) -> None:
    """For recorded roles: raise only what the values themselves speak against, and fill in the `mix`."""
    if not (whole.unused or whole.may_merge_files) or not whole.has_examples:
        return
    if whole.rows_repeat and repeats.find_trial(whole) is None:
        repeats.ask_about_events(whole)
        if not whole.has_numbered_files:
            repeats.ask_about_merged_files(whole)
    pairing.ask_about_moved_values(whole)
    clusters.ask_about_agreement(whole, clusters.cuts_of(whole))
    for roles in whole.found:
        roles.mix = {name: whole.samples.labels.get(name, []) for name in roles.mix}
