<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ringfence</groupId>
  <artifactId>fetching</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>${wanted.group}</groupId>
      <artifactId>${wanted.artifact}</artifactId>
      <version>${wanted.version}</version>
    </dependency>
  </dependencies>
</project>
