apiVersion: v2
name: holdfast
description: Adds the Holdfast authorization proxy to a Deployment or StatefulSet.
type: library
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
