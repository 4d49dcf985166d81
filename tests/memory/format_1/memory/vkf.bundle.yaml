vkf_version: "0.2.0"
okf_version: "0.1"
name: research_memory
summary: "Claims, their sources and the experiments that tested them."
profile: 2
provenloop_format: 1
