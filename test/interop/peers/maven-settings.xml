<?xml version="1.0" encoding="UTF-8"?>
<!-- A dependency's POM may name any repository. Only the default one is used. -->
<settings>
  <mirrors>
    <mirror>
      <id>others</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///dev/null</url>
      <blocked>true</blocked>
    </mirror>
  </mirrors>
</settings>
