"""Namespaces, of which only the labels are read."""

from core.kube.meta import Kind, Object

NAMESPACES = Kind("v1", "Namespace", "namespaces", Object)
