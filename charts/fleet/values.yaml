image:
  repository: localhost/holdfast
  tag: latest
  digest: ""                # sha256:..., which then outranks the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []        # as [{name: registry}]

# The file of `holdfast fleet`, which needs at least one entry under `services`. The chart itself
# sets `listen`. A change restarts the pods.
#
#   config:
#     services:
#       - {name: exports, url: "http://exports-holdfast-admin.exports:9490"}
config: {}

# Existing Secrets and ConfigMaps, for certificates and authorities. Their files appear at
# /etc/holdfast/secrets/NAME/KEY and /etc/holdfast/configmaps/NAME/KEY.
secrets: []
configMaps: []

replicas: 1                 # any number, since the fleet keeps no state
bindAddress: 0.0.0.0        # "::" for an IPv6 or dual-stack cluster
port: 9091

service:
  type: ClusterIP
  port: 80
  annotations: {}

networkPolicy:
  enabled: true
  from: []                  # a NetworkPolicy's `from`; empty admits anyone

resources:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 256Mi}
runAsUser: 65532            # null where the platform assigns one
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
