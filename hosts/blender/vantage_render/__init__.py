"""Renders copies of a scene in a second Blender, which the hub starts for one job. Start reading at main.py.

The hub's end is the Go package internal/source/scene/render, which describes a job's folder.
"""
