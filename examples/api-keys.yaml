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
