# These keys are public, so they are good only for the demo.

# demo-analyst
cce657f16c436d5357567f215df4e4d5c56f8a19c32916e43562db7905035a04:
  subject: analyst-7
  tenant: retailer-eu
  claims: {roles: [analyst]}

# demo-outsider
7aef45fbed9e43bc067241de74ff5b18368fdaef5be227b8dcea670d5057d6bc:
  subject: analyst-9
  tenant: retailer-us
  claims: {roles: [analyst]}

# demo-support
000bdb5e82644cece10760f442fb24856cd64333e041f2e23bef2bf924186fd3:
  subject: support-3
  tenant: retailer-eu
  claims: {roles: [support]}

# demo-admin
cce7a2cf1ae045989cfc914fb95a41526f167a838b3c7d33745143614abace7c:
  subject: admin-1
  tenant: retailer-eu
  claims: {roles: [admin]}

# demo-officer
0ca58af6bc7808f52c3f95ca2522a42591b2f62bd2fc82057c7af8f37f8a0193:
  subject: officer-2
  tenant: retailer-eu
  claims: {groups: [privacy-officers]}

# demo-operator
9437e87fae95c03d3778f2575bb18ce30e647e51d86a8c37963364e1fc4f374e:
  subject: on-call-4
  claims: {groups: [sre]}
