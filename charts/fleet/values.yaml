image:
  repository: localhost/holdfast
  tag: latest
  digest: ""                # sha256:..., which then outranks the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []        # as [{name: registry}]

# The file of `holdfast fleet`, which needs these three keys. The chart itself sets `listen`. A
# change restarts the pods.
#
#   secrets: [fleet-key]
#   config:
#     identity:             # how people sign in; the keys of a service's admin.identity
#       jwt: [{issuer: "https://idp.example", audience: holdfast}]
#     signing_key_file: /etc/holdfast/secrets/fleet-key/fleet.key
#     services:             # with the library chart, `service` is NAMESPACE/WORKLOAD
#       - {name: shop, service: shops/shop, url: "http://shop-holdfast-admin.shops:9490"}
#
# Each service needs the public key, in config.admin.fleet.key_file. To make the pair:
#
#   openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out fleet.key
#   openssl pkey -in fleet.key -pubout -out fleet.pub
#   kubectl create secret generic fleet-key --from-file=fleet.key
config: {}

# Existing Secrets and ConfigMaps, for the signing key, certificates and authorities. Their files
# appear at /etc/holdfast/secrets/NAME/KEY and /etc/holdfast/configmaps/NAME/KEY.
secrets: []
configMaps: []

replicas: 1                 # any number, since the fleet keeps no state
bindAddress: 0.0.0.0        # "::" for an IPv6 or dual-stack cluster
port: 9091

service:
  type: ClusterIP
  port: 80
  annotations: {}

# It limits only incoming connections, so the fleet can reach its services and its issuers' keys.
networkPolicy:
  enabled: true
  from: []                  # a NetworkPolicy's `from`; empty admits anyone. A trusted header needs it.

resources:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 256Mi}
runAsUser: 65532            # null where the platform assigns one
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
