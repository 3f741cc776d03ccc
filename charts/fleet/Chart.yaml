apiVersion: v2
name: holdfast-fleet
description: One console for every service that Holdfast protects.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
