// Runs Debezium's embedded engine, and SQL over JDBC. It reads one JSON request a line, and prints replies and events.
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.*;

public class DebeziumPeer {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Map<String, Connection> sessions = new HashMap<>();
  static DebeziumEngine<?> engine;
  static Thread running;
  // An engine that is closed while it polls can refuse its own last batch, which it sends again when restarted.
  static volatile boolean closing;

  public static void main(String[] arguments) throws Exception {
    java.util.logging.LogManager.getLogManager().reset();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        print(Map.of("reply", answer(JSON.readTree(line), arguments[0])));
      } catch (Exception error) {
        print(Map.of("reply", List.of(), "error", error.toString()));
      }
    }
    System.exit(0);
  }

  static List<?> answer(JsonNode request, String url) throws Exception {
    if (request.has("sql")) return query(url, request.get("session").asText(), request.get("sql").asText());
    if (request.has("start")) start(JSON.convertValue(request.get("start"), Properties.class));
    else {
      closing = true;
      engine.close();
      running.join();
    }
    return List.of();
  }

  static void start(Properties settings) {
    closing = false;
    engine = DebeziumEngine.create(Json.class)
        .using(settings)
        .using((success, message, error) -> {
          if (!success && !closing) print(Map.of("failure", message + " " + error));
        })
        .notifying(event -> print(Map.of("topic", event.destination(), "event", String.valueOf(event.value()))))
        .build();
    running = new Thread(engine);
    running.start();
  }

  static List<?> query(String url, String session, String sql) throws Exception {
    if (!sessions.containsKey(session)) sessions.put(session, DriverManager.getConnection(url));
    var rows = new ArrayList<List<String>>();
    try (var statement = sessions.get(session).createStatement()) {
      if (!statement.execute(sql)) return rows;
      for (var result = statement.getResultSet(); result.next(); ) {
        var row = new ArrayList<String>();
        for (int at = 1; at <= result.getMetaData().getColumnCount(); at++) row.add(result.getString(at));
        rows.add(row);
      }
    }
    return rows;
  }

  static void print(Object message) {
    System.out.println(JSON.valueToTree(message).toString());
  }
}
