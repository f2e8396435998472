"""OLD NAME."""

from gardener.daemon.supervisor import Supervisor

view_if_warm = Supervisor.peek
