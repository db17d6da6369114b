server:
  reservedPrefixConfig:
    - "system:"
    - backendmode: MountedFile
      usernamePrefixReserveList:
        - system:
  mapUsers: [{username: nobody}]
