server: port=1
server.dynamicfilepath: rules.json
