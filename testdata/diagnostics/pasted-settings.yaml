clusterID: “prod”
server:
  reservedPrefixConfig:
    - {backendmode: CRD, usernamePrefixReserveList: [‘eks:’]}
