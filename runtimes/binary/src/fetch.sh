#!/bin/sh
# This runtime has no base packages.
