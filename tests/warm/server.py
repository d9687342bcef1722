"""Imports everything once, then forks for each client. `server.py SOCKET PYTHON`.

It must never use the libraries itself, since a fork has none of its parent's threads.
"""

import atexit
import contextlib
import gc
import marshal
import os
import pkgutil
import runpy
import signal
import socket
import socketserver
import sys
import threading
import traceback
from importlib import import_module, reload

import bench

IMPORTED_LATE = """
    timm torchvision.transforms scipy.stats scipy.optimize h5py psutil
    matplotlib.backends.backend_agg matplotlib.backends.backend_svg
    dvc.api dvc.cli.parser dvc.repo.reproduce dvc.repo.index dvc.repo.init dvc.parsing dvc.output
    dvc.config_schema dvc.stage.cache dvc.analytics dvc_data.index dvc_data.hashfile.state
    dvc.cachemgr dvc.data_cloud dvc.dirs dvc.repo.plots dvc.repo.metrics dvc.repo.params
    dvc.repo.artifacts dvc.repo.datasets dvc.repo.imp dvc.repo.add dvc_data.hashfile.transfer
    dvc_render flatten_dict configobj scmrepo.git dulwich.porcelain dulwich.worktree pygit2
    networkx ruamel.yaml bs4 rich.console rich.table pydantic.type_adapter
"""


class Command(socketserver.StreamRequestHandler):
    def handle(self):
        for number, theirs in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(theirs, number)
            os.close(theirs)
        arguments, folder, variables = marshal.load(self.rfile)
        threading.Thread(target=self.die_with_client, daemon=True).start()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        reload(sys.modules["huggingface_hub.constants"])  # which reads the variables
        # Code that forgets its seed must still differ from run to run.
        sys.modules["numpy"].random.seed()
        sys.modules["torch"].default_generator.seed()
        status = exit_status(arguments)
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(b"%d" % status)
        os._exit(0)

    def die_with_client(self):
        with contextlib.suppress(ConnectionError):
            self.request.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)


def exit_status(arguments):
    try:
        match arguments:
            case ["-m", module, *rest]:
                sys.argv = [module, *rest]
                runpy.run_module(module, run_name="__main__")
            case ["-c", code, *rest]:
                sys.argv = ["-c", *rest]
                exec(code, {"__name__": "__main__"})
            case _:
                sys.argv = arguments
                runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    parent = os.getppid()

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.parent:
            os._exit(0)


def import_everything():
    ours = [each.name for each in pkgutil.walk_packages(bench.__path__, "bench.")]
    ours.remove("bench.__main__")
    gc.disable()
    for name in ("numpy", "torch", *ours, *IMPORTED_LATE.split()):
        with contextlib.suppress(Exception):  # it is for a command that needs it to fail
            import_module(name)
    gc.freeze()
    gc.enable()
    atexit._clear()  # what the imports set up is shared by all forks


import_everything()
sys.executable = sys.argv[2]
with Server(sys.argv[1], Command) as server:
    print("ready", flush=True)
    server.serve_forever()
