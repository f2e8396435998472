"""OLD"""

from brains.context import Context

Viewpoint = Context
