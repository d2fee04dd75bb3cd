apiVersion: v2
name: devwarden
description: Gives Kubernetes pods and VMs the host's devices, and keeps them together.
type: application
version: 0.2.0
appVersion: 0.2.0
# The -0 admits versions such as v1.31.4-eks-113cf36.
kubeVersion: ">=1.31.0-0"
keywords: [device-plugin, usb, gpu, kubevirt, scheduler]
