"""`make pin` and `make check-pin`, through the life of a change to verify."""

from __future__ import annotations

from tests.scratch import ScratchTest, clone, commit, git, make, pinned_repository


class Pin(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        self.repository = clone(self.folder / "repository")

    def refusal(self, target: str) -> str:
        return self.failure("make", target, cwd=self.repository, code=2)

    def change_verify(self) -> None:
        (self.repository / "verify/NOTES").write_text("A change.\n")

    def test_pinning_again_changes_nothing(self) -> None:
        make(self.repository, "pin")
        self.assertEqual(git(self.repository, "status", "--porcelain"), "")

    def test_a_change_is_stale_until_pinned_even_on_no_branch(self) -> None:
        git(self.repository, "switch", "--quiet", "--detach")
        self.change_verify()
        self.assertIn("first commit these changes", self.refusal("pin"))
        commit(self.repository, "Change verify")
        change = git(self.repository, "rev-parse", "--short=12", "HEAD")
        self.assertIn("run `make pin`", self.refusal("check-pin"))

        make(self.repository, "pin")
        commit(self.repository, "Pin verify")
        self.assertIn(change, make(self.repository, "check-pin"))

    def test_a_rewritten_commit_orphans_the_pin(self) -> None:
        git(self.repository, "checkout", "--quiet", "--orphan", "squashed")
        commit(self.repository, "Squash the history")
        self.assertIn("run `make pin`", self.refusal("check-pin"))
        squashed = git(self.repository, "rev-parse", "--short=12", "HEAD")
        self.assertIn(squashed, make(self.repository, "pin"))

    def test_a_shallow_clone_is_refused(self) -> None:
        git(self.folder, "clone", "--quiet", "--depth=1", pinned_repository().as_uri(), "shallow")
        self.repository = self.folder / "shallow"
        self.assertIn("git fetch --unshallow", self.refusal("check-pin"))
