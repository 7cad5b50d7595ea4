# What cordis-acp-agent boots with CORDIS_SNAPSHOT=replay.
- id: acp
  name: cordis-boot/agent/acp
- id: tools
  name: cordis-boot/agent/tools
- id: replay
  name: cordis-boot/agent/replay
