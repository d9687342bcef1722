from benchmarks.forked import forked
from tests.support import Shell


class QuickShell(Shell):
    """The same commands, as forks of a process that has already imported their libraries."""

    def run(self, *command, status=0, **options):
        if command[0] not in ("bench", "dvc"):
            return super().run(*command, status=status)
        result = forked(self.folder, *command, **options)
        assert "Traceback" not in result.stderr, result.stderr
        as_expected = result.returncode if status is None else result.returncode == status
        assert as_expected, result.stdout + result.stderr
        return result
