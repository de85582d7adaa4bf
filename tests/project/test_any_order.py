"""A project driven at random, beside a plain model of what its labels should be."""

from collections import Counter
from itertools import count

import pandas as pd
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from bemps_core.project.answers.export import labelled_rows
from bemps_core.project.batches import cancel
from bemps_core.project.journal import classes
from bemps_core.project.rows import add_data


def rows(start, end):
    return pd.DataFrame({"id": [f"t{n}" for n in range(start, end)], "x": range(start, end), "y": 0.5})


class Labelling(RuleBasedStateMachine):
    """A batch has one vote on each of its rows, and can change it. The most votes win, and a tie is asked again."""

    def __init__(self, make):
        super().__init__()
        self.job, self.serial = make(rows(0, 14), ["a", "b", "c"], trees=2, batch_size=4), count()
        self.size, self.names = 14, ["a", "b", "c"]
        self.votes = {}
        """By row and batch, which is 0 for the data: the class by its name of today, or None for a skip."""
        self.out = {}
        """The batch of each row that is awaited."""
        self.batches = {}
        """Each batch's rows, and today's name for each name on its file."""

    def winners(self):
        counts = {row: Counter(filter(None, votes.values())) for row, votes in self.votes.items()}
        return {row: [name for name in of if of[name] == max(of.values())] for row, of in counts.items()}

    def send(self, batch, answers):
        """A note makes each file a new one, and --force a change of mind no old copy."""
        ids = self.batches[batch][0] if batch else list(answers)
        frame = pd.DataFrame({"id": ids, "label": map(answers.get, ids), "note": next(self.serial)})
        name = f"batch-{batch:03} ({next(self.serial)}).csv"
        assert not self.job.add(frame, name, annotator="Ann" if batch else "data", force=True).problems

    def change_classes(self, change, old, new):
        with self.job.project.journal.writing() as (state, record):
            change(state, record, old, new)
        self.names = list(dict.fromkeys(new if name == old else name for name in self.names))
        for names in (*self.votes.values(), *(spellings for _, spellings in self.batches.values())):
            names |= {key: new for key, name in names.items() if name == old}

    @rule(form=st.sampled_from(["xlsx", "csv"]))
    def issue(self, form):
        free = {f"t{n}" for n in range(self.size)} - self.votes.keys() - self.out.keys()
        tied = {row for row, top in self.winners().items() if len(top) > 1 and all(self.votes[row].values())}
        issued = [row for file in self.job.next(format=form) for row in self.job.read(file)["id"]]
        assert len(tied.intersection(issued)) == (again := min(2, len(tied - self.out.keys())))
        assert len(issued) - again == len(free.intersection(issued)) == min(4 - again, len(free))
        if issued:
            self.batches[number := len(self.batches) + 1] = issued, {name: name for name in self.names}
            self.out |= dict.fromkeys(issued, number)

    @precondition(lambda self: self.batches)
    @rule(data=st.data())
    def answer_or_skip(self, data):
        """Any batch, even a cancelled or an answered one, in the names with which it went out."""
        issued, spellings = self.batches[batch := data.draw(st.sampled_from(list(self.batches)))]
        choices = st.sampled_from([*spellings, "skip"])
        self.send(batch, answers := data.draw(st.dictionaries(st.sampled_from(issued), choices, min_size=1)))
        for row, name in answers.items():
            if row not in self.votes or self.out.get(row) == batch:
                self.out.pop(row, None)
            self.votes.setdefault(row, {})[batch] = spellings.get(name)

    @precondition(lambda self: self.votes)
    @rule(data=st.data())
    def correct(self, data):
        row, name = data.draw(st.sampled_from(sorted(self.votes))), data.draw(st.sampled_from(self.names))
        self.send(batch := data.draw(st.sampled_from(list(self.votes[row]))), {row: name})
        self.votes[row][batch] = name

    @precondition(lambda self: self.out)
    @rule(data=st.data())
    def cancel(self, data):
        number = data.draw(st.sampled_from(sorted(set(self.out.values()))))
        cancel(self.job.project, number)
        self.out = {row: batch for row, batch in self.out.items() if batch != number}

    @rule(data=st.data())
    def rename(self, data):
        self.change_classes(classes.rename_class, data.draw(st.sampled_from(self.names)), f"n{next(self.serial)}")

    @precondition(lambda self: len(self.names) > 2)
    @rule(data=st.data())
    def merge(self, data):
        self.change_classes(classes.merge_classes, *data.draw(st.permutations(self.names))[:2])

    @rule(again=st.integers(0, 3), new=st.integers(1, 4), has_label=st.booleans())
    def add_data(self, again, new, has_label):
        frame = rows(self.size - again, self.size + new)
        label = [None] * (len(frame) - 1) + [self.names[0] if has_label else None]
        frame.assign(label=label).to_csv(path := self.job.folder / "more.csv", index=False)
        assert not add_data(self.job.project, str(path)).problems
        self.size += new
        self.votes |= {f"t{self.size - 1}": {0: self.names[0]}} if has_label else {}

    @invariant()
    def agrees(self):
        state, winners, exported = self.job.state, self.winners(), labelled_rows(self.job.project)
        labels = {row: top[0] for row, top in winners.items() if len(top) == 1}
        assert dict(zip(exported["id"], exported["label"], strict=True)) == labels
        assert list(exported["id"]) == [f"t{x}" for x in exported["x"]]
        assert set(state.skipped) == {row for row, top in winners.items() if not top}
        assert set(state.conflicts) == {row for row, top in winners.items() if len(top) > 1}
        assert state.pending == self.out.keys()
        assert (state.rows, set(state.classes.names.values())) == (self.size, set(self.names))


def test_the_labels_are_right_after_any_sequence_of_commands(make):
    # Shrinking a failure takes minutes, and 30 steps can be read as they are.
    run_state_machine_as_test(
        lambda: Labelling(make), settings=settings(stateful_step_count=30, phases=[Phase.generate])
    )
