# The key is "demo-analyst". It is public, so it is good only for this example.
cce657f16c436d5357567f215df4e4d5c56f8a19c32916e43562db7905035a04:
  subject: ada
  claims: {roles: [analyst, operator]}
