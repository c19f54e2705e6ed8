#!/bin/sh
# A function brings its own programs, and its cell has the system's.
echo '{"executable": "/bin/sh", "version": "scripts", "mounts": [], "hidden": []}'
