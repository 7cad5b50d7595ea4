# What cordis-stdio-agent boots with CORDIS_SNAPSHOT=replay.
- id: chat
  name: cordis-boot/agent/chat
- id: tools
  name: cordis-boot/agent/tools
- id: replay
  name: cordis-boot/agent/replay
