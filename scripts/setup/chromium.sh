#!/usr/bin/env bash
# Real browsers, and the real notify-send with a bus for it, for the console's tests.
. "$(dirname "$0")/../lib.sh"

debian chromium firefox-esr libnotify-bin dbus-daemon fonts-inter fonts-dejavu-core
