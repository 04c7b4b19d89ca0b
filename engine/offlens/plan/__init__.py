"""From a Profile and the verdicts to one kernel plan per loop. Nothing here knows a device."""
