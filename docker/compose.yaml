# Three sites on one Docker engine. demo.sh makes their keys, has them exchange cards, ingests and mines.
x-site: &site
  image: ${PEERD_IMAGE:-peerd}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  north:
    <<: *site
    volumes: ["north:/site"]
  south:
    <<: *site
    volumes: ["south:/site"]
  west:
    <<: *site
    volumes: ["west:/site"]

volumes:
  north:
  south:
  west:

networks:
  default:
    internal: true
