apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [192.168.77.1]
clusterDomain: cluster.local
resolvConf: ""
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
  webhook: {enabled: false}
  anonymous: {enabled: false}
authorization: {mode: AlwaysAllow}
# So that a changed ConfigMap reaches a pod sooner than in a minute.
syncFrequency: 15s
