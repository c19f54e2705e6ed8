- name: a library is imported once, and the function's top level runs in each instance
  language: python
  after: import uuid; OWN = uuid.uuid4().hex
  value: OWN
  is_shared: true

- name: generators that seed themselves are seeded anew
  language: python
  library: import random; OWN = random.Random()
  value: library.OWN.random()
  is_shared: true

- name: a generator with a chosen seed keeps it, and a variable that a library sets stays set
  language: python
  library: import random; OWN = random.Random(1); os.environ["BY_LIBRARY"] = "yes"
  value: '[library.OWN.randrange(1000), os.environ["BY_LIBRARY"]]'
  is: [137, "yes"]
  is_shared: true

- name: a variable that no library reads may be set
  language: python
  before: os.environ["UNREAD"] = "1"
  value: "0"
  is: 0
  is_shared: true

- name: a library that starts a thread is imported by each instance
  language: python
  library: import threading, time; THREAD = threading.Thread(target=time.sleep, args=[999], daemon=True); THREAD.start()
  value: library.THREAD.is_alive()
  is: true
  logs: each instance imports library itself, because that starts a thread

- name: so is one that keeps a socket
  language: python
  library: import socket; OWN = socket.socket()
  value: os.fstat(library.OWN.fileno()).st_ino
  logs: because that leaves a file or a connection open

- name: so is one that writes a file
  language: python
  library: |
    with open("/tmp/made", "w") as file:
        file.write("made")
  value: open("/tmp/made").read()
  is: made
  logs: because that writes files

- name: so is one that remembers the working directory
  language: python
  library: FOLDER = os.getcwd()
  value: library.FOLDER == os.getcwd()
  is: true

- name: so is one that looks for a module of the function's
  language: python
  library: |
    try:
        from own_settings import COLOUR
    except ImportError:
        COLOUR = "default"
  files: {own_settings.py: COLOUR = "red"}
  value: library.COLOUR
  is: red

- name: so is one that configures logging, which the function may have done first
  language: python
  before: import logging; logging.basicConfig(level=logging.DEBUG)
  library: import logging; logging.basicConfig(level=logging.ERROR)
  value: logging.root.level
  is: 10

- name: a function that sets a variable for a library does its own imports
  language: python
  before: os.environ.update(COLOUR="red")
  library: COLOUR = os.environ.get("COLOUR")
  value: library.COLOUR
  is: red
  logs: because it sets COLOUR, which a library may read when it is imported

- name: so does one that writes a file for a library
  language: python
  before: open("/tmp/colour", "w").close()
  library: HAS_FILE = os.path.exists("/tmp/colour")
  value: library.HAS_FILE
  is: true
  logs: because a library looks for /tmp/colour

- name: so does one that puts a module in another's place
  language: python
  before: import sys, types; sys.modules["colorsys"] = types.SimpleNamespace(ONE_THIRD="replaced")
  library: import colorsys
  value: library.colorsys.ONE_THIRD
  is: replaced

- name: so does one that puts a folder with its own copy of a library first
  language: python
  before: import sys; sys.path.insert(0, os.path.abspath("own"))
  library: WHOSE = "installed"
  files: {own/library.py: 'import os; PID = os.getpid(); WHOSE = "own"'}
  value: library.WHOSE
  is: own

- name: so does one that disables the loggers that exist
  language: python
  before: 'import logging.config; logging.config.dictConfig({"version": 1})'
  library: import logging; LOG = logging.getLogger("library")
  value: library.LOG.disabled
  is: false

- name: code that fails to load in a fork is loaded afresh
  language: python
  after: assert library.PID == os.getpid()
  value: "0"
  is: 0
  logs: so one is started afresh

- name: a gem is required once, and the function's top level runs in each instance
  language: ruby
  after: OWN = rand
  value: OWN
  is_shared: true

- name: a gem that starts a thread is required by each instance
  language: ruby
  library: THREAD = Thread.new { sleep }
  value: THREAD.alive?
  is: true
  logs: each instance requires library and what follows it, because that starts a thread

- name: so is one that makes a generator
  language: ruby
  library: OWN = Random.new
  value: OWN.rand

- name: a function that sets a variable for a gem does its own requires
  language: ruby
  before: ENV["COLOUR"] = "red"
  library: COLOUR = ENV["COLOUR"]
  value: COLOUR
  is: red
  logs: because it sets COLOUR

- name: a gem that reads the door's address finds it
  language: ruby
  library: URL = ENV["FISSION_STATE_URL"]
  value: URL == ENV.fetch("MEITNER_LOCAL_URL")
  is: true
  logs: because it sets FISSION_STATE_URL

- name: a gem that copies all variables is not kept from a warm process by the door's
  language: ruby
  library: ALL = ENV.to_h
  value: ALL.key?("PATH")
  is: true
  is_shared: true

- name: a library that reads the door's address finds it
  language: python
  library: URL = os.environ.get("FISSION_STATE_URL")
  value: library.URL == os.environ["MEITNER_LOCAL_URL"]
  is: true
