apiVersion: v2
name: holdfast-example
description: A small service behind Holdfast, with OPA as its PDP.
version: 0.2.0
dependencies:
  - {name: holdfast, version: 0.2.0, repository: "file://../holdfast"}
