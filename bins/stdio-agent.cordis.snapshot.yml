# What cordis-stdio-agent boots with CORDIS_SNAPSHOT=replay.
- name: cordis-boot/agent/chat
- name: cordis-boot/agent/replay
