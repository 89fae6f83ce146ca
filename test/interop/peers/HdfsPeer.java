import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** A name node and a data node on loopback. It prints their two ports, and runs until its input ends. */
public class HdfsPeer {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (String role : new String[] {"rpc", "servicerpc", "http", "https"})
      settings.set("dfs.namenode." + role + "-bind-host", "127.0.0.1");
    for (String name : new String[] {"address", "http.address", "ipc.address"})
      settings.set("dfs.datanode." + name, "127.0.0.1:0");
    settings.set("dfs.datanode.hostname", "127.0.0.1");
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, new File(args[0])).numDataNodes(1).build();
    cluster.waitActive();
    System.out.println("ports " + cluster.getNameNodePort() + " " + cluster.getNameNode().getHttpAddress().getPort());
    System.in.read();
    Runtime.getRuntime().halt(0);
  }
}
