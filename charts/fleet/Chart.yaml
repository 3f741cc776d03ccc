apiVersion: v2
name: holdfast-fleet
description: One console for every service that Holdfast protects.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
