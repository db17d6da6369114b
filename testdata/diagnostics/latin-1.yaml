clusterID: café
