apiVersion: v2
name: stockshard
description: An inventory service for flash sales, on MySQL.
version: 0.1.0
