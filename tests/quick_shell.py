from tests.support import Shell

QuickShell = Shell
